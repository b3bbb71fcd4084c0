from tests.corpus.importers.conftest import import_paths, import_records  # noqa: F401
