import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pipelines.ingest import ingest
from pipelines.store import blocks, segments
from pipelines.store.windows import first_slices, sliceable
from tests.input_files import grid, make_project, save


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    truth = grid(1200)
    project = make_project(save(truth, tmp_path_factory.mktemp("archive") / "rain.nc"))
    return project.observations.open(project.observations.latest())["precipitation"], np.float32(truth["pr"])


@given(
    st.slices(1200) | st.integers(-1200, 1199) | st.lists(st.integers(0, 1199)), st.slices(3), st.slices(4) | st.just(2)
)
def test_any_window_holds_what_was_stored(archive, time, y, x):
    stored, truth = archive
    assert_array_equal(stored.data[time, y, x].compute(scheduler="synchronous"), truth[:, y, x][time])
    assert_array_equal(sliceable(stored)[::-1, y][::-1][time], truth[:, y][time])


def test_windows_can_be_read_from_many_threads_and_sent_to_other_processes(archive):
    stored, truth = archive
    sent = pickle.loads(pickle.dumps(stored))
    with ThreadPoolExecutor(8) as pool:
        windows = list(pool.map(lambda start: sent[start : start + 30].values, range(0, 1200, 30)))
    assert_array_equal(np.concatenate(windows), truth)


def test_a_window_reads_only_its_own_slices(archive, monkeypatch):
    asked, real = [], segments.Segments.read
    monkeypatch.setattr(segments.Segments, "read", lambda *given: asked.append(len(given[3])) or real(*given))
    archive[0][700:704].load()
    np.asarray(sliceable(first_slices(archive[0].to_dataset(), 1100)["precipitation"])[:, :2][650:900][50:58:2])
    assert asked == [4, 4]


def test_values_that_were_changed_are_not_taken_for_the_stored_ones(archive):
    stored, truth = archive
    changed = stored.copy(deep=True)
    changed.data[3] = 7
    assert_array_equal(sliceable(changed)[2:4], [truth[2], np.full((3, 4), 7)])
    assert first_slices(stored.to_dataset(), 9).identical(stored.to_dataset().isel(time=slice(9)))


def test_a_new_slice_adds_one_page_however_many_there_are(tmp_path, monkeypatch):
    monkeypatch.setattr("pipelines.ingest.block_length", lambda shape: 1)
    monkeypatch.setattr(blocks, "PAGE_LENGTH", 4)
    truth = grid(21)
    project = make_project(save(truth.isel(time=slice(20)), tmp_path / "in/a.nc").parent, accumulation="none")
    store, cuts = project.observations, truth["time"].values[:20]
    old, pages = store.latest(), set(store.folder.glob("pages/*"))
    save(truth.isel(time=[20]), tmp_path / "in/b.nc")
    new = ingest(project).snapshot
    assert len(pages) >= 5 and len(set(store.folder.glob("pages/*")) - pages) == 1
    assert_array_equal(store.open(new)["precipitation"], np.float32(truth["pr"]))
    digests = [store.digest(new, cut) for cut in cuts]
    assert digests == [store.digest(old, cut) for cut in cuts] and len(set(digests)) == 20
    assert set(store.folder.glob("*/*")) - store.files_in_use([new]) == {store.folder / f"snapshots/{old}.json"}


@settings(max_examples=5)
@given(st.lists(st.tuples(st.integers(0, 11), st.sampled_from([np.nan, 0, 7.5])), min_size=5, max_size=5))
def test_after_any_revisions_old_snapshots_stand_and_the_last_equals_a_fresh_reading(revisions):
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "MOST_SEGMENTS", 2)
        truth, path = grid(12, start="2020-06-15"), Path(name, "rain.nc")  # Two blocks meet on 19 June.
        project, history = make_project(save(truth, path), accumulation="none"), {}
        for day, value in revisions:
            truth["pr"].values[day] = value
            save(truth, path)
            history[ingest(project).snapshot] = np.float32(truth["pr"])
        for snapshot, values in history.items():
            last = np.flatnonzero(np.isfinite(values[:, 0, 0]))[-1]
            assert_array_equal(project.observations.open(snapshot)["precipitation"], values[: last + 1])
        assert project.observations.latest() == make_project(path).observations.latest()


def test_the_digest_up_to_a_time_depends_on_nothing_later(tmp_path):
    truth, path = grid(700), tmp_path / "rain.nc"
    project, cut = make_project(save(truth.isel(time=slice(601)), path)), truth["time"].values[600]

    def digest_after_changing(day):
        truth["pr"].values[day, 0, 0] += 1
        save(truth, path)
        return project.observations.digest(ingest(project).snapshot, cut)

    first = project.observations.digest(project.observations.latest(), cut)
    assert digest_after_changing(601) == first
    assert len({first, digest_after_changing(600), digest_after_changing(0)}) == 3
