"""A database as a script of its engine's own dump program, and back."""

import subprocess


def back_up(database):
    if database.engine == "sqlite":
        return subprocess.check_output(["sqlite3", database.path, ".dump"])
    if database.engine == "postgres":
        return subprocess.check_output([database.server.programs / "pg_dump", "--no-owner", database.url])
    options = ["--compact", "--hex-blob", "--routines", "--single-transaction"]
    return subprocess.check_output(["mariadb-dump", *mysql_address(database), *options, database.name])


def restore(database, script):
    if database.engine == "sqlite":
        for suffix in ("", "-wal", "-shm"):
            database.path.with_name(database.path.name + suffix).unlink(missing_ok=True)
        client = ["sqlite3", "-bail", database.path]
    else:
        database.server.drop(database)
        database.server.admin.sql(f"create database {database.name}")
        client = ["mariadb", *mysql_address(database), database.name]
    if database.engine == "postgres":
        client = [database.server.programs / "psql", "-Xq", "-vON_ERROR_STOP=1", database.url]
    subprocess.run(client, input=script, check=True, stdout=subprocess.DEVNULL)


def mysql_address(database):
    return ["--no-defaults", "-uroot", "-h127.0.0.1", f"-P{database.server.port}"]
