"""Downloads, from a server on the loopback interface."""

import hashlib
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

from evosift import InputError, make
from evosift_plugins.datasets.sources import download

FILES = {"mitdb": {"1.hea": b"header", "1.dat": b"signal"}, "orl": {"s1/1.pgm": b"one", "s2/1.pgm": b"two"}}


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """Serve `tmp_path/site` in place of the publishers, and return the list of requested paths."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

        def do_GET(self):
            requests.append(self.path)
            super().do_GET()

    (tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "MITDB_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(download, "ORL_URL", f"http://127.0.0.1:{server.server_port}/faces.zip")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache" / name)
        yield requests
        server.shutdown()


@pytest.fixture
def small(monkeypatch):
    def checksums(folder):
        return {name: hashlib.sha256(content).hexdigest() for name, content in FILES[folder].items()}

    monkeypatch.setattr(download, "checksums", checksums)


def publish_faces(tmp_path, files):
    with zipfile.ZipFile(tmp_path / "site/faces.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"att_faces/{name}", content)


@pytest.mark.usefixtures("small")
def test_only_missing_and_damaged_records_are_fetched(tmp_path, served, capsys):
    for name, content in FILES["mitdb"].items():
        (tmp_path / "site" / name).write_bytes(content)
    folder = download.fetch_mitdb()
    assert "2/2" in capsys.readouterr().err
    download.fetch_mitdb()
    assert capsys.readouterr().err == ""
    (folder / "1.dat").write_bytes(b"damaged")
    download.fetch_mitdb()
    assert served == ["/1.hea", "/1.dat", "/1.dat"]
    assert (folder / "1.dat").read_bytes() == b"signal"


@pytest.mark.usefixtures("small")
def test_a_failed_download_gets_one_line_and_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match=r"404.*dataset\.path"):
        make("dataset", "mitbih")
    (tmp_path / "site/1.hea").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"SHA256.*dataset\.path"):
        make("dataset", "mitbih")
    assert not list((tmp_path / "cache/evosift/mitdb").iterdir())


@pytest.mark.usefixtures("small")
def test_each_face_is_checked_and_a_bad_archive_is_not_kept(tmp_path, served):
    publish_faces(tmp_path, FILES["orl"] | {"s2/1.pgm": b"other"})
    with pytest.raises(InputError, match=r"s2/1\.pgm"):
        download.fetch_orl()
    publish_faces(tmp_path, FILES["orl"])
    assert (download.fetch_orl() / "s2/1.pgm").read_bytes() == b"two"
    download.fetch_orl()
    assert len(served) == 2


def test_the_shipped_checksums_fit_the_real_files(tmp_path, real_data):
    shutil.make_archive(tmp_path / "site/faces", "zip", real_data / "orl")
    assert make("dataset", "orl").fingerprint() == make("dataset", "orl", path=real_data / "orl").fingerprint()
    sums = download.checksums("mitdb")
    assert len(sums) == 48 * 3
    assert sums == {name: pooch.file_hash(real_data / "mitdb" / name) for name in sums}
