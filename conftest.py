"""Keeps the tests out of the user's cache and off the network."""

import os
import socket
import tempfile

import pytest


def pytest_configure(config):
    if not os.environ.get("ZSLCORE_DATA"):
        scratch = tempfile.TemporaryDirectory()
        config.add_cleanup(scratch.cleanup)
        os.environ["ZSLCORE_DATA"] = scratch.name


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, request):
    if request.node.get_closest_marker("pretrained"):
        return
    look_up = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        assert host in (None, "localhost", "127.0.0.1", "::1"), f"a test tried to reach {host}"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
