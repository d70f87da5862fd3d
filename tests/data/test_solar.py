import numpy as np
import pandas as pd
import pvlib
import pytest

from thermogym.data.outdoors import solar
from thermogym.data.outdoors.solar import Face, Site

SITES = [Site(37.571, 126.966, 9), Site(39.83, -104.65, -7), Site(-33.9, 151.2, 10), Site(69.6, 19.0, 1)]
TIMES = pd.date_range("2018-01-01", "2019-01-01", freq="437min")


def both(site):
    theirs = pvlib.solarposition.get_solarposition(
        (TIMES - pd.Timedelta(hours=site.utc_offset_h)).tz_localize("UTC"), site.latitude, site.longitude
    )
    return solar.sun_at(site, (TIMES - pd.Timestamp(0)).total_seconds().to_numpy()), theirs


@pytest.mark.parametrize("site", SITES)
def test_the_sun_is_within_a_fiftieth_of_a_degree_of_pvlibs(site):
    sun, theirs = both(site)
    zenith, azimuth = np.radians(theirs[["zenith", "azimuth"]].to_numpy().T)
    sideways = np.sin(zenith) * (sun.east * np.sin(azimuth) + sun.north * np.cos(azimuth))
    assert np.degrees(np.arccos(np.minimum(sun.up * np.cos(zenith) + sideways, 1))).max() < 0.02
    assert sun.outer_w_m2 == pytest.approx(pvlib.irradiance.get_extra_radiation(TIMES).to_numpy(), rel=2e-3)


@pytest.mark.parametrize(("tilt", "azimuth"), [(0, 180), (90, 0), (90, 90), (90, 180), (90, 270), (35, 200), (180, 0)])
def test_irradiance_on_a_face_is_pvlibs(tilt, azimuth):
    sun, theirs = both(SITES[0])
    direct, diffuse = np.random.default_rng(0).uniform(0, [[900], [300]], (2, len(TIMES)))
    expected = pvlib.irradiance.get_total_irradiance(
        *(tilt, azimuth, theirs["zenith"].to_numpy(), theirs["azimuth"].to_numpy()),
        *(direct, direct * sun.up + diffuse, diffuse, sun.outer_w_m2),
        albedo=0.2,
        model="haydavies",
    )["poa_global"]
    high = sun.up > solar.LOW_SUN
    assert solar.on_face(Face(tilt, azimuth), sun, direct, diffuse)[high] == pytest.approx(expected[high], 5e-3, 1)


def test_the_split_and_the_clear_sky_are_pvlibs():
    total = np.linspace(1, 650, 100)
    theirs = pvlib.irradiance.erbs(total, np.full(100, 60.0), 100)
    assert total * solar.diffuse_share(theirs["kt"]) == pytest.approx(theirs["dhi"])
    zenith = pd.Series(np.linspace(0, 100, 30))
    expected = pvlib.clearsky.haurwitz(zenith)["ghi"].to_numpy()
    assert solar.clear_sky_w_m2(np.cos(np.radians(zenith.to_numpy()))) == pytest.approx(expected)


def test_a_window_passes_each_kind_of_light_at_its_own_angle():
    overhead = solar.Sun(*np.array([[0.0], [-0.6], [0.8], [1366.0]]))
    window = Face(0, passes=lambda cosine: cosine)
    assert window.per_beam(overhead) == pytest.approx(0.8 * 0.8)
    assert window.per_diffuse == pytest.approx(2 / 3, abs=1e-4)
