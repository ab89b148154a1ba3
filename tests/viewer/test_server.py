import os
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from click.testing import CliRunner

import atrxr
from atrxr.cli import main

SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
    "Sec-WebSocket-Version": "13",
}


@pytest.fixture(scope="module")
def viewer(archive):
    with atrxr.view(archive / "s.zarr") as running:
        yield running


def get(port, path, **headers):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, f"{response.headers}{response.read()}"
    finally:
        connection.close()


def test_it_listens_on_loopback_alone(viewer):
    own = psutil.Process().net_connections()
    assert {each.laddr.ip for each in own if each.laddr.port == viewer.port} == {"127.0.0.1"}


def test_nothing_answers_without_the_token_or_tells_it(viewer):
    secret = urlsplit(viewer.url).path
    for path in "/", "/ws", "/static/js/bokeh.min.js", secret[:-2] + "/":
        status, text = get(viewer.port, path)
        assert status == 403 and secret not in text


def test_other_host_names_and_origins_are_refused_but_a_forwarded_port_is_not(viewer):
    page, script = urlsplit(viewer.url).path, "static/js/bokeh.min.js"
    assert get(viewer.port, page, Host="other.invalid")[0] == 403
    for origin in "http://other.invalid", "http://127.0.0.1:1", "null":
        assert get(viewer.port, page + "ws", Origin=origin, **SOCKET)[0] == 403
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert get(viewer.port, page + script, **tunnel)[0] == 200


def test_no_path_leads_to_a_file(viewer, archive):
    page = urlsplit(viewer.url).path
    for way in "", "static/", "static/" + "../" * 12:
        assert get(viewer.port, f"{page}{way}{archive}/boxes.csv")[0] in (403, 404)


def test_a_taken_port_is_named_and_closing_frees_it(archive):
    store = archive / "s.zarr"
    with atrxr.view(store) as first, pytest.raises(OSError, match=f"port {first.port}"):
        atrxr.view(store, port=first.port)
    with atrxr.view(archive / "s.zarr", port=first.port) as second:
        assert second.url != first.url and second.url in second._repr_html_()


def test_without_bokeh_one_line_says_what_to_install(archive, monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    result = CliRunner().invoke(main, ["view", str(archive / "s.zarr")])
    assert result.output == "Error: the viewer needs Bokeh; install atrxr[view]\n"


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_the_command_prints_its_address_and_stops_on_ctrl_c(archive):
    start = (
        "import signal; signal.signal(2, signal.default_int_handler); import atrxr.__main__ as m"
    )
    command = [sys.executable, "-c", f"{start}; m.run()", "view", archive / "s.zarr"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
        try:
            url = urlsplit(process.stdout.readline().split()[1])
            assert f"ssh -L {url.port}:127.0.0.1:{url.port}" in process.stdout.readline()
            assert get(url.port, url.path)[0] == 200
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)
