import pytest

from thermotwin.formats.reader import read


@pytest.fixture
def remarks():
    return []


@pytest.fixture
def read_text(tmp_path, remarks):
    """Save the text as a file, and read it."""

    def save_and_read(text, saved_as="utf-8", **options):
        path = tmp_path / "log.csv"
        path.write_bytes(text.encode(saved_as))
        return read(path, remark=remarks.append, **options)

    return save_and_read
