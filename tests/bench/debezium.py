"""Tandem and Debezium publish the same backlog of PostgreSQL's to the same broker, in turn."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from confluent_kafka import TopicPartition
from databases import PostgresServer, eventually
from kafka_servers import Debezium, Kafka
from rig import ROUNDS, peak_megabytes, sized
from routes import Host, capture

ROWS = sized(600_000)
# Those of Kafka's own start scripts.
BROKER, CONNECT = ["-Xms1G", "-Xmx1G"], ["-Xms256M", "-Xmx2G"]
# The same events as Tandem's, with large batches and compression.
TUNED = {
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
    "max.batch.size": 16384,
    "max.queue.size": 65536,
    "poll.interval.ms": 20,
    "producer.override.batch.size": 1_000_000,
    "producer.override.linger.ms": 20,
    "producer.override.compression.type": "lz4",
}


def seconds_for_events(kafka, topic):
    """From the first event of the backlog to the last. The topic has one event before them."""
    with kafka.consumer() as consumer:
        count = lambda: consumer.get_watermark_offsets(TopicPartition(topic, 0), 30)[1] - 1  # noqa: E731
        eventually(count, 300)
        first = time.monotonic()
        eventually(lambda: count() >= ROWS, 600)
        return time.monotonic() - first


def race(stack):
    """Debezium's time starts at its first event, so it pays nothing for starting Java."""
    source = stack.enter_context(
        closing(PostgresServer(fsync="on", logical_decoding_work_mem="64MB"))
    ).database()
    kafka = stack.enter_context(closing(Kafka(options=BROKER)))
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    source.sql("""create table events (id bigint primary key, kind int, price numeric(10, 2), body text,
        at timestamptz); insert into events values (0, 0, 0, '', now())""")

    def start_debezium(name):
        (folder / name).mkdir(exist_ok=True)
        return closing(Debezium(kafka, source, folder / name, {name: TUNED}, CONNECT))

    hosts = []
    for number in range(ROUNDS):
        config = f'[publish.events]\ntrail = "shop"\nto = "{kafka.url()}"\ntopic_prefix = "own{number}"'
        hosts.append(Host(folder / f"own{number}", capture(source) + config, a=source))
        hosts[-1]("run", "--once")
        with start_debezium(f"peer{number}"):
            eventually(lambda number=number: kafka.messages(f"peer{number}.public.events"), 120)
            eventually((folder / f"peer{number}/offsets").exists)
    source.sql(f"""set synchronous_commit = off; do $$ begin for i in 1..{ROWS} loop
        insert into events values (i, i % 100, i % 9999 / 100.0, repeat(md5(i::text), 2), clock_timestamp());
        commit; end loop; end $$; checkpoint""")

    rounds = []
    for number, host in enumerate(hosts):
        with start_debezium(f"peer{number}") as debezium:
            seconds = seconds_for_events(kafka, f"peer{number}.public.events")
            peer = seconds, peak_megabytes(debezium.process.pid)
        start = time.monotonic()
        stack.callback(host.run().process.popen.kill)
        host("wait", "--timeout", "10m")
        own = time.monotonic() - start, peak_megabytes(host.process.popen.pid)
        host.process.stop()
        for name in ("peer", "own"):
            assert len({event.key() for event in kafka.messages(f"{name}{number}.public.events")}) == ROWS + 1
        print(f"kafka, round {number}: Debezium {peer[0]:.1f} s, Tandem {own[0]:.1f} s")
        rounds.append((*peer, *own, peer[0] / own[0], own[1] / peer[1]))
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print(
        "kafka: Debezium {:.1f} s, {:.0f} MB; Tandem {:.1f} s, {:.0f} MB; {:.1f}x, memory {:.3f}".format(
            *medians
        )
    )
    return {"Kafka": medians[4]}
