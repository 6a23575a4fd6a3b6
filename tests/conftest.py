"""Fixtures that the packages' tests share."""

import os
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import gazescore
from tests.helpers.desktop import Desktop
from tests.helpers.support import write_study

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# The first file compiles every variant of the joint model, which takes minutes. Meanwhile the other
# workers run the tests that need none.
COMPILING_FILE = "tests/modeling/joint/backend/test_density.py"
SAMPLING_PATHS = "tests/test_manual.py", "tests/gazescore/", "tests/modeling/", "tests/released/"


def get_schedule_rank(item):
    if item.nodeid.startswith(COMPILING_FILE):
        return -1
    return next((i for i, p in enumerate(SAMPLING_PATHS, 1) if item.nodeid.startswith(p)), 0)


def pytest_collection_modifyitems(items):
    """Order the files, and mark each test that uses a browser or a desktop, even indirectly."""
    items.sort(key=get_schedule_rank)
    for item in items:
        if {"browser", "desktop"} & set(item.fixturenames):
            item.add_marker(pytest.mark.gui)


@pytest.fixture(scope="session")
def reference_data_directory():
    """Return the directory of real recordings and reference results."""
    if not os.environ.get("GAZESCORE_TEST_DATA"):
        pytest.skip("GAZESCORE_TEST_DATA is not set")
    return Path(os.environ["GAZESCORE_TEST_DATA"])


@pytest.fixture
def unused_address():
    """Return an address that this test has bound, and on which nothing listens."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound_socket.getsockname()[1]}"


@pytest.fixture
def create_study(tmp_path):
    """Return a function of settings, an item sheet and passages that returns a study directory."""
    return lambda *content, **passages: write_study(tmp_path / "my study é", *content, **passages)


@pytest.fixture
def exam_directory(tmp_path):
    return gazescore.init(tmp_path / "my exam é", template="exam")


@pytest.fixture
def desktop():
    if sys.platform != "linux":
        pytest.skip("Xvfb and xdotool exist only on Linux")
    with Desktop() as virtual_desktop:
        yield virtual_desktop


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable_path = shutil.which("chromium")
        chromium = playwright.chromium.launch(
            executable_path=executable_path,
            channel=None if executable_path else "msedge",
            args=["--disable-background-networking", "--disable-component-update"],
        )
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Return a function that opens an HTML file.

    It fails if the page requests another file, has a broken image, or lacks a space after a period.
    """
    page, request_urls = browser.new_page(), []
    page.on("request", lambda request: request_urls.append(request.url))

    def open_file(path):
        page.goto(path.as_uri())
        page.evaluate(
            "Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))"
        )
        assert [url for url in request_urls if not url.startswith("data:")] == [path.as_uri()]
        assert not re.findall(r"\w*[a-z]\.[A-Z‡]\w*", page.inner_text("body"))
        return page

    yield open_file
    page.close()
