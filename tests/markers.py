"""Words to plant in folders' names and in training rows, and a search for them."""

FOLDER, ROW = "secretfolder", "secretrow"


def holders(folder, marker):
    """The files in `folder`, hidden and binary ones too, whose name or bytes hold the marker."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    assert files
    return {name for name, file in files.items() if marker in name or marker.encode() in file.read_bytes()}
