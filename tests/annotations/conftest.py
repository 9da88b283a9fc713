import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file whose name says nothing of its format."""

    def save(content, name="annotation"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
