import json

import pytest
from geographiclib.geodesic import Geodesic
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.errors import SpanwatchError
from spanwatch.survey.spans import Line, Tower
from spanwatch.survey.subtitles import Telemetry, read_telemetry
from spanwatch.survey.tower_files import read_towers

CUE = "1\n00:00:00,000 --> 00:00:01,000\n"
TOWERS = [Tower("塔1", 30.5, -120.25), Tower("塔2", 30.75, -120.5)]


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("HOME(1.5,2.5) 2020.01.02 03:04:05\nGPS(149.25,-20.5,16) BAROMETER:1.9", (-20.5, 149.25)),
        ("GPS(36.5,-6.25,0.0M) BAROMETER:0.3M", (36.5, -6.25)),
        ("[latitude : 31.5] [longtitude : 74.25]", (31.5, 74.25)),
        ("[latitude: 0.785398163] [longitude: -1.570796327]", (45, -90)),
        ("[latitude: 0.000000] [longitude: 0.000000]", (None, None)),
        ("GPS (n/a, n/a, 0)", (None, None)),
        ("[latitude: 31.5] [longitude: 7", (None, None)),
    ],
)
def test_subtitle_dialects(text, position):
    camera = Telemetry.parse(CUE + text).at(0.5)
    assert (camera.latitude, camera.longitude) == position


def test_a_frame_far_from_any_cue_has_no_position():
    assert Telemetry.parse(CUE + "GPS(10.5,20.5,9)").at(30).latitude is None


@given(st.text("0123456789:,.->\n GPS()[]latiude", max_size=200))
def test_no_subtitle_text_crashes(text):
    latitude = Telemetry.parse(CUE + text).at(0).latitude
    assert latitude is None or abs(latitude) <= 90


def test_every_real_subtitle_file(data):
    expected = {
        "MAVIC3": (3.41531, -3.3744, "2021-12-25T12:27:52"),
        "air2s": (41.424724, 2.234156, "2022-08-07T13:40:40"),
        "broken_incomplete": (-34.7383, -58.4563, "2017-07-03T10:15:02"),
        "m2zoom": (31.452012, 74.398751, "2020-04-02T15:19:58"),
        "mavic_2_style": (-20.2533, 149.0251, "2017-08-05T14:11:51"),
        "mavic_2pro_new": (-35.080155, -60.286702, "2019-09-27T10:28:08"),
        "mavic_air": (None, None, "2018-02-19T08:04:51"),
        "mavic_pro": (-20.2533, 149.0251, "2017-08-05T14:11:50"),
        "mavic_pro_buggy": (42.4668, -1.2218, "2018-08-19T08:00:35"),
        "mix_p4rtk_mavic2pro": (-34.6502, -59.409424, None),
        "p4_rtk": (-34.237922, -58.851745, None),
        "p4p_sample": (47.4692, 8.209, None),
    }
    cameras = {path.stem: read_telemetry(path, 10).at(0) for path in data.glob("dji/srt/*")}
    for name, camera in cameras.items():
        assert (camera.latitude, camera.longitude, camera.time) == expected.get(name, (None,) * 3)
    assert (cameras["p4_rtk"].gimbal_pitch, cameras["p4_rtk"].relative_altitude) == (-24.4, 85.8)


def geojson():
    features = [
        {
            "properties": {"Name": t.name},
            "geometry": {"type": "Point", "coordinates": [t.longitude, t.latitude, 9]},
        }
        for t in TOWERS
    ]
    return json.dumps({"features": features})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "name,latitude,longitude\n塔1,30.5,-120.25\n塔2,30.75,-120.5\n"),
        (
            "a.CSV",
            "\ufeffLine 7;;\r\n;;\r\nLon (°);Tower;LAT\r\n-120,25;塔1;30,5\r\n\r\n-120,5;塔2;30,75",
        ),
        ("a.txt", "杆塔号\t纬度\t经度\n塔1\t30.5 N\t120.25°W\n塔2\t30.75\t-120.5\n"),
        ("a.geojson", geojson()),
        (
            "a.kml",
            '<kml xmlns="http://www.opengis.net/kml/2.2"><Folder>'
            + "".join(
                f"<Placemark><name>{t.name}</name><Point><coordinates> {t.longitude},{t.latitude},0"
                "</coordinates></Point></Placemark>"
                for t in TOWERS
            )
            + "</Folder></kml>",
        ),
    ],
)
def test_tower_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_towers(tmp_path / name) == TOWERS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,lat,lon\nA,120,30\nB,121,30", "line 2 .* swapped"),
        ("name,lat,lon\nA,30,5,120,5\nB,31,121", "line 2 has more cells"),
        ("name,lat,lon\nA,30,120", "1 towers"),
        ("A,30,120\nB,31,121", "no header"),
    ],
)
def test_bad_tower_files_name_the_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(SpanwatchError, match=cause):
        read_towers(tmp_path / "a.csv")


@given(
    st.floats(-70, 70),
    st.sampled_from([0.5, 100, 179.999]),
    st.floats(0, 360),
    st.floats(5, 395),
    st.booleans(),
)
def test_distance_runs_from_the_lower_numbered_tower(north, east, heading, metres, backwards):
    def go(distance):
        end = Geodesic.WGS84.Direct(north, east, heading, distance)
        return end["lat2"], end["lon2"]

    towers = [Tower(f"N{9 + i}", *go(400 * i)) for i in range(3)]
    line = Line(towers[::-1] if backwards else towers)
    place = line.place(*go(400 + metres))
    assert (place.span.name, place.distance) == ("N10 to N11", pytest.approx(metres, abs=0.01))
    assert line.place(*go(1000)) is None
