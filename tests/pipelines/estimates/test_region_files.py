import pytest

from data_schemas.errors import InputError
from pipelines.estimates.region_files import read_regions


def test_a_place_whose_position_cannot_be_read_is_not_left_out_in_silence(tmp_path):
    (tmp_path / "places.csv").write_text("name,lon,lat\na,30.1,1\nb,NA,1.2\n")
    (tmp_path / "fieldcast.toml").write_text("[data]\nfiles = ['cases.csv']")
    with pytest.raises(InputError, match=r"1 of 2 features .* number 2"):
        read_regions(tmp_path / "places.csv", tmp_path)
