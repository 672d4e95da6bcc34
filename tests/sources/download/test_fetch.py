import pytest

from mirror import md5, serving
from pdecast.errors import PdecastError
from pdecast.sources.download import fetch
from pdecast.sources.download.catalogue import CATALOGUE, LAYOUTS, File, read_catalogue
from pdecast.sources.download.fetch import raw_file

CONTENT = bytes(range(256)) * 400


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "WGET", (*fetch.WGET, "--tries=4", "--waitretry=0"))
    (tmp_path / "served").mkdir()
    (tmp_path / "served/a.h5").write_bytes(CONTENT)
    with serving(tmp_path / "served") as server:
        yield server


@pytest.fixture
def get(server, tmp_path):
    file = File("burgers", "a.h5", f"{server.url}/a.h5", md5(tmp_path / "served/a.h5"))
    return lambda folder=None, keep=False: raw_file(
        file, tmp_path / "raw", folder=folder, keep=keep
    )


def raw_files(tmp_path):
    return sorted(path.name for path in (tmp_path / "raw").rglob("*.h5*") if path.suffix != ".lock")


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        ([], [None]),
        (["redirect"], [None, None]),
        (["503", "503"], [None, None, None]),
        (["drop", "drop"], [None, "bytes=51200-", "bytes=76800-"]),
        (["drop", "ignore range"], [None, "bytes=51200-"]),
        (["drop", "corrupt"], [None, "bytes=51200-", None]),
    ],
)
def test_a_bad_connection_still_gives_the_right_file(server, get, tmp_path, faults, ranges):
    server.faults["a.h5"] = list(faults)
    with get() as path:
        assert path.read_bytes() == CONTENT
    assert [asked for _, asked in server.requests] == ranges
    assert raw_files(tmp_path) == []


def test_a_failed_transfer_is_not_under_its_final_name_and_the_next_resumes(server, get, tmp_path):
    server.faults["a.h5"] = ["drop", "503", "503", "503"]
    with pytest.raises(PdecastError, match=r"could not fetch a\.h5"), get():
        pass
    assert raw_files(tmp_path) == ["a.h5.part"]
    with get() as path:
        assert path.read_bytes() == CONTENT
    assert server.requests[-1] == ("a.h5", "bytes=51200-")


def test_a_file_that_is_always_corrupt_is_refused_and_not_kept(server, get, tmp_path):
    server.faults["a.h5"] = ["corrupt"] * 9
    with pytest.raises(PdecastError, match="wrong MD5"), get(keep=True):
        pass
    assert raw_files(tmp_path) == []


def test_a_failed_conversion_does_not_cost_another_transfer(server, get):
    with pytest.raises(ZeroDivisionError), get():
        raise ZeroDivisionError
    with get() as path:
        assert path.read_bytes() == CONTENT
    assert len(server.requests) == 1


def test_a_file_that_was_kept_stays_even_when_later_ones_are_not(server, get, tmp_path):
    for keep in (True, False):
        with get(keep=keep):
            pass
    assert (tmp_path / "raw/a.h5").read_bytes() == CONTENT
    assert len(server.requests) == 1


def test_the_users_copy_is_checked_and_never_touched(server, get, tmp_path):
    own = tmp_path / "mine/1D/Burgers/a.h5"
    own.parent.mkdir(parents=True)
    own.write_bytes(CONTENT)
    with get(folder=tmp_path / "mine") as path:
        assert path == own
    assert own.read_bytes() == CONTENT
    own.write_bytes(CONTENT[:-1])
    with pytest.raises(PdecastError, match="not the listed file"), get(folder=tmp_path / "mine"):
        pass
    assert own.read_bytes() == CONTENT[:-1]
    assert server.requests == []


def test_the_catalogue_has_the_published_numbers_of_files():
    assert [len(read_catalogue(CATALOGUE, family)) for family in LAYOUTS] == [12, 1, 1, 274, 8]


def test_a_catalogue_cannot_name_a_path(tmp_path):
    (tmp_path / "c.csv").write_text(f"family,filename,url,md5\nburgers,../a,,{'0' * 32}\n")
    with pytest.raises(PdecastError, match="plain file name"):
        read_catalogue(tmp_path / "c.csv", "burgers")
