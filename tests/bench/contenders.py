"""Each is given a target while the source is still, and drains the backlog into it when told."""

import subprocess

from databases import eventually
from rig import cost_of, cost_of_tandem, new_tandem


def copy_definitions(source, target, part="--schema-only"):
    dump = [source.server.programs / "pg_dump", part, "--table=public.*", source.url]
    lines = subprocess.check_output(dump, text=True).splitlines()
    target.sql("\n".join(line for line in lines if not line.startswith("CREATE TRIGGER")))


def run_until_finished(target, start):
    with target.connect() as connection:
        connection.execute(start)
        eventually(lambda: connection.execute("table finished").fetchall(), 600)


class OwnStages:
    def __init__(self, stack, source, target, logs_whole_rows=False, apply="", target_url=None):
        self.target, self.tandem = target, new_tandem(stack)
        self.tandem.environment["PG_BIN"] = str(source.server.programs)
        capture = 'tables = ["public.*"]\n' + ('before_image = "all"' if logs_whole_rows else "")
        self.tandem.configure(source, target_url or target, capture, apply)
        self.tandem("run", "--once")
        target.sql("analyze")

    def drain(self):
        return cost_of_tandem(self.tandem, self.target, "run", "--once")


class Subscription:
    """In binary, and with its default of not waiting for its commits to be flushed."""

    def __init__(self, source, target, streaming="off"):
        self.target = target
        if not source.rows("select from pg_publication where pubname = 'peer'"):
            source.sql("create publication peer for tables in schema public")
        copy_definitions(source, target)
        target.sql(f"""create subscription {target.name} connection '{source.url}' publication peer
            with (binary, streaming = {streaming})""")
        eventually(lambda: target.value("select bool_and(srsubstate = 'r') from pg_subscription_rel"), 300)
        target.sql(f"alter subscription {target.name} disable; analyze")

    def drain(self):
        start = f"alter subscription {self.target.name} enable"
        cost = cost_of(lambda: run_until_finished(self.target, start), self.target)
        self.target.sql(f"drop subscription {self.target.name}")
        return cost


class Pglogical:
    SETTINGS = {"shared_preload_libraries": "pglogical"}  # noqa: RUF012

    @staticmethod
    def provide(source):
        """Before a table is given a full replica identity, which pglogical refuses."""
        if source.rows("select from pg_settings where name = 'output_plugin_libraries'"):
            source.sql("""alter system set output_plugin_libraries = pgoutput, pglogical_output;
                select pg_reload_conf()""")
        source.sql(f"""create extension pglogical; select pglogical.create_node('source', '{source.url}');
            select pglogical.replication_set_add_table(
                case when relhasindex then 'default' else 'default_insert_only' end, oid)
            from pg_class where relkind = 'r' and relnamespace = 'public'::regnamespace""")

    def __init__(self, source, target):
        self.target = target
        copy_definitions(source, target)
        target.sql(f"""create extension pglogical;
            select pglogical.create_node('{target.name}', '{target.url}');
            select pglogical.create_subscription('peer', '{source.url}')""")
        eventually(
            lambda: target.value("select status = 'replicating' from pglogical.show_subscription_status()"),
            300,
        )
        target.sql("select pglogical.alter_subscription_disable('peer', true); analyze")

    def drain(self):
        start = "select pglogical.alter_subscription_enable('peer', true)"
        cost = cost_of(lambda: run_until_finished(self.target, start), self.target)
        self.target.sql("select pglogical.drop_subscription('peer')")
        return cost
