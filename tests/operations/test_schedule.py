from datetime import UTC, datetime

import pytest

from data_schemas.errors import InputError
from pipelines.operations.schedule import Schedule
from pipelines.project import Project
from pipelines.settings_file import validated


def schedule_of(tmp_path, **settings):
    return Schedule.of(Project(tmp_path, validated({"data": {}, "schedule": settings}, "fieldcast.toml")))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cron": "every monday"}, "schedule.cron must give"),
        ({"cron": "0 6 31 2 *"}, "schedule.cron must give"),
        ({"cron": "0 0 6 * * *"}, "schedule.cron must give"),
        ({"every": "1 month"}, "for months, use cron"),
        ({"every": "often"}, "schedule.every must be a length"),
        ({"timezone": "Kampala"}, "schedule.timezone must be"),
        ({"timezone": "../etc"}, "schedule.timezone must be"),
        ({"cron": "0 6 * * *", "every": "1 day"}, "not both"),
    ],
)
def test_a_faulty_schedule_is_named(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        schedule_of(tmp_path, **settings)


def test_cron_follows_the_clocks_of_its_time_zone(tmp_path):
    schedule = schedule_of(tmp_path, cron="30 6 * * MON", timezone="Europe/Berlin")
    starts = [schedule.latest_start(datetime(2027, 3, day, tzinfo=UTC).timestamp()) for day in (20, 27)]
    assert [f"{datetime.fromtimestamp(start, UTC):%d %H:%M}" for start in starts] == ["22 05:30", "29 04:30"]


def test_an_interval_counts_from_local_midnight(tmp_path):
    schedule = schedule_of(tmp_path, every="6 hours", timezone="Africa/Kampala").for_prefect()
    assert schedule.interval.total_seconds() == 6 * 3600 and schedule.anchor_date.astimezone(UTC).hour == 21
