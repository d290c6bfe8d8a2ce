import pytest
from databases import PostgresServer, SQLite, numbers
from tandem import Tandem


@pytest.fixture(scope="session")
def shared_servers():
    servers = PostgresServer(), PostgresServer()
    yield servers
    for server in servers:
        server.close()


@pytest.fixture
def cleanups():
    """Run last first, and only once Tandem's processes have gone."""
    actions = []
    yield actions
    for action in reversed(actions):
        action()


@pytest.fixture
def tandem(tmp_path, cleanups):
    driver = Tandem(tmp_path)
    yield driver
    driver.close()


@pytest.fixture
def new_server(cleanups):
    """A server that the test may stop, or set up in its own way."""

    def start(version=None, **settings):
        server = PostgresServer(version, **settings)
        cleanups.append(server.close)
        return server

    return start


@pytest.fixture
def new_database(request, tmp_path, cleanups):
    def create(engine, side=1, options=""):
        if engine == "sqlite":
            return SQLite(tmp_path / f"db{next(numbers)}.db")
        server = request.getfixturevalue("shared_servers")[side]
        database = server.database(options)
        cleanups.append(lambda: server.drop(database))
        return database

    return create


@pytest.fixture
def postgres(new_database):
    return new_database("postgres", 0), new_database("postgres", 1)


@pytest.fixture
def sqlite(new_database):
    return new_database("sqlite"), new_database("sqlite")


@pytest.fixture(params=["postgres", "sqlite"])
def sites(request, new_database):
    """Three databases of one engine, by name."""
    return {name: new_database(request.param, side) for name, side in zip("abc", (0, 1, 1), strict=True)}


@pytest.fixture(params=["postgres", "sqlite"])
def pair(request):
    """A source and a target. A test that takes it is part of the contract that every engine meets."""
    return request.getfixturevalue(request.param)
