import gzip
import hashlib
from urllib.parse import urlsplit

import pytest
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from pipelines.ingest import ingest
from pipelines.project import Project
from pipelines.sources import retrying
from tests.input_files import days, geotiff, make_project, observed, rain

TRUTH = rain((6, 3, 4))
PATH = "/daily/%Y/chirps-v2.0.%Y.%m.%d.tif.gz"
EMPTY_BUCKET = b"<ListBucketResult><KeyCount>0</KeyCount></ListBucketResult>"


@pytest.fixture
def archive(server, tmp_path):
    """Serves 1, 3, 4 and 5 January as CHIRPS does; and, with /daily as the bucket, as S3 does."""
    server.files, server.tagged = {}, True

    def publish(day, values=None):
        image = geotiff(tmp_path / "day.tif", (TRUTH[day - 1] if values is None else values)[None]).read_bytes()
        server.files[PATH.replace("%Y", "2020").replace("%m.%d", f"01.0{day}")] = gzip.compress(image, mtime=0)

    def answer(request):
        body = server.files.get(urlsplit(request.path).path)
        if body is None:
            return (200, {}, EMPTY_BUCKET) if "list-type" in request.path else (404, {}, b"")
        return 200, {"ETag": f'"{hashlib.sha1(body).hexdigest()}"'} if server.tagged else {}, body

    def project(url=server.url + PATH, revisit=2, **more):
        return make_project(beside=tmp_path, url=url, since="2020-01-01", until="2020-01-06", revisit=revisit, **more)

    for day in (1, 3, 4, 5):
        publish(day)
    server.answer, server.publish, server.project = answer, publish, project
    return server


def asked(server, method):
    return {int(path[-9:-7]) for verb, path in server.requests if verb == method and path.endswith(".gz")}


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_only_new_and_revised_files_are_fetched(archive, monkeypatch, tmp_path, scheme):
    if scheme == "s3":
        pytest.importorskip("s3fs")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.delenv(name, raising=False)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            monkeypatch.setenv(name, str(tmp_path / "absent"))
        monkeypatch.setenv("AWS_ENDPOINT_URL", archive.url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    project = archive.project(f"s3:/{PATH}" if scheme == "s3" else archive.url + PATH)
    assert observed(project)["precipitation"].isnull().all(["y", "x"]).values.tolist() == [0, 1, 0, 0, 0]
    archive.publish(5, TRUTH[4] + 1)
    archive.publish(6)
    archive.requests.clear()
    assert_allclose(observed(project)["precipitation"][3:], [TRUTH[3], TRUTH[4] + 1, TRUTH[5]], 1e-6)
    assert (asked(archive, "HEAD"), asked(archive, "GET")) == ({4, 5, 6}, {5, 6})


def test_old_files_go_but_not_their_slices_and_they_are_fetched_again_only_when_needed(archive):
    project = archive.project(revisit=1, keep="1 day")
    archive.publish(6)
    archive.requests.clear()
    assert_allclose(observed(project)["precipitation"][[0, 2, 3, 4, 5]], TRUTH[[0, 2, 3, 4, 5]], 1e-6)
    assert sorted(path.name[8:10] for path in project.store.glob("downloads/*/*.gz")) == ["04", "05", "06"]
    assert not ingest(project).changed and asked(archive, "GET") == {6}
    path = project.directory / "fieldcast.toml"
    path.write_text(path.read_text().replace('units = "mm"', 'units = "cm"'))
    with pytest.raises(InputError, match=r"Remove source\.keep"):
        ingest(Project.open(project.directory))
    path.write_text(path.read_text().replace('keep = "1 day"', ""))
    assert_allclose(observed(Project.open(project.directory))["precipitation"][0], 10 * TRUTH[0], 1e-6)


def test_revisions_are_found_on_a_server_that_gives_no_version(archive):
    archive.tagged = False
    project = archive.project()
    assert not ingest(project).changed
    archive.publish(5, TRUTH[0])
    assert_allclose(observed(project)["precipitation"][4], TRUTH[0], 1e-6)


@pytest.mark.parametrize("fault", [(503, {"Retry-After": "1"}, b""), (429, {}, b""), "cut", "silence"])
def test_a_passing_fault_is_tried_again(archive, monkeypatch, fault):
    monkeypatch.setattr(retrying, "SILENCE_SECONDS", 0.5)
    archive.faults.append(fault)
    assert_allclose(observed(archive.project())["precipitation"][0], TRUTH[0], 1e-6)
    assert not archive.faults


def test_an_empty_file_is_not_published_yet_and_a_half_written_one_is_fetched_again(archive):
    project = archive.project()
    archive.publish(6)
    name, whole = archive.files.popitem()
    archive.files[name] = b""
    assert not ingest(project).changed
    archive.files[name] = whole[:50]
    with pytest.raises(InputError, match="still being written"):
        ingest(project)
    archive.files[name] = whole
    assert days(observed(project))[-1] == "2020-01-06"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((500, {}, b""), "5 attempts: HTTP 500"),
        ((403, {}, b""), r"refused \(HTTP 403\)"),
        ((200, {"Content-Type": "text/html"}, b"<p>Log in"), "is a web page"),
        ((200, {"Content-Length": 10**12}, b""), "the limit is"),
    ],
)
def test_a_failing_server_is_not_taken_for_a_gap_and_its_key_is_not_shown(archive, caplog, reply, message):
    project = archive.project(f"{archive.url}{PATH}?key=hunter2")
    snapshot, archive.answer = project.observations.latest(), lambda request: reply
    with pytest.raises(InputError, match=message) as raised:
        ingest(project)
    assert "hunter2" not in str(raised.value) + caplog.text
    assert project.observations.latest() == snapshot


def test_a_server_that_has_gone_is_reported(archive):
    project = archive.project()
    archive.shutdown()
    archive.server_close()
    with pytest.raises(InputError, match="could not be fetched"):
        ingest(project)


def test_a_wrong_address_is_shown_with_its_first_date(archive):
    with pytest.raises(InputError, match=r"no file at .*/2020001\.nc"):
        archive.project(archive.url + "/%Y%j.nc")
