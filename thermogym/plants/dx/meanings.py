"""What the parameters of the units and of the factory mean."""

MEANINGS = {
    "capacity_scale": "factor on the paper's cooling capacity",
    "derating_per_k": "share of the capacity that is lost for each kelvin above 35 °C outdoors",
    "coil_floor_temp": "the coldest that a coil gets",
    "coil_contact_kg_s": "airflow at which 63% of the air touches the coil",
    "input_ratio": "the compressor's electricity for each unit of cooling, at 35 °C outdoors",
    "input_ratio_per_k": "its rise for each kelvin outdoors",
    "slab_w_per_k": "conductance between the air and the floor slab",
    "shell_w_per_k": "conductance of the walls and the roof",
    "sun_m2": "area over which the building takes in the sun on level ground",
    "leak_kg_s": "outdoor air that leaks in",
    "open_door_kg_s": "outdoor air that comes through an open door",
    "moist_air_kg": "mass of air that would hold as much water as the air and the contents do",
    "*_at_centre_w": "a unit's {} at the mean conditions of its data",
    "capacity_per_*": "coefficient of {} in a unit's total cooling",
    "sensible_per_*": "coefficient of {} in a unit's sensible cooling",
    "power_per_*": "coefficient of {} in a unit's electric power",
}
