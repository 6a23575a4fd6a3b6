from pathlib import Path

import pytest

from sessions.typesetting.typesetter import Typesetter


@pytest.fixture(scope="session")
def typesetter():
    return Typesetter([], Path, 1.0)
