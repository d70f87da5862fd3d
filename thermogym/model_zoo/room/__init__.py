"""The room: its presets, its calibration and the paper's study."""
