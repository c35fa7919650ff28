import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes unchanged to a temporary file."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
