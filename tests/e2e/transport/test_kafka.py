"""Kafka as the trail between hosts, and hosts that stand by for each other."""

import random
import shutil
import signal
from contextlib import closing

import pytest
from databases import assert_same, eventually
from kafka_servers import Kafka
from routes import apply, capture, publish, receive, send
from workloads import audit, fill, open_bank, repeating, transfer


def await_progress(source, target):
    written = source.value("select n from counter")
    eventually(lambda: target.value("select n from counter") > written, 120)


def lose(host):
    host.process.kill()
    shutil.rmtree(host.state)


def test_several_applies_read_one_topic_with_values_larger_than_a_message(host, kafka, new_database):
    source, *targets = (new_database("postgres", side) for side in (0, 1, 1))
    fill(source, "t", 20000)
    source.sql("create table big (id int primary key, v bytea)")

    def write_big(number):
        with source.connect() as connection:
            connection.execute(
                "insert into big values (%s, %s)", [number, random.Random(number).randbytes(3 << 20)]
            )

    write_big(1)
    url = kafka.url(kafka.new_name())
    early = host("early", receive(url) + apply(), b=targets[0]).run()
    early.wait_for_error("shop", "nothing is being sent")
    near = host("near", capture(source) + send(url), a=source).run()
    early("wait")
    write_big(2)
    source.sql(
        """alter table t add n int default 7;
        create table late (id int primary key); insert into late values (1)"""
    )
    near("wait")
    late = host("late", receive(url) + apply(), b=targets[1]).run()
    for far, target in zip((early, late), targets, strict=True):
        far("wait")
        assert_same(source, target)


def test_a_standby_with_an_empty_disk_takes_over_the_capture(host, kafka, pair):
    source, target = pair
    open_bank(source)
    url = kafka.url(kafka.new_name())
    active, standby = (host(name, capture(source) + send(url), a=source) for name in ("one", "two"))
    active.run()
    far = host("far", receive(url) + apply(), b=target).run()
    with repeating(source, transfer):
        far("wait")
        standby.run().wait_for_state("out", "standby")
        with repeating(target, audit):
            # What the trail has and Kafka lacks must still be on the source.
            active("pause", "out")
            for _ in range(2):
                written = source.value("select n from counter")
                eventually(lambda written=written: source.value("select n from counter") > written + 150)
            lose(active)
            await_progress(source, target)
            assert "taking over" in standby.process.log()

            # One that comes back with its old disk must not go on from that.
            active.run().wait_for_state("shop", "standby")
            standby.process.kill()
            await_progress(source, target)
            standby.run().wait_for_state("shop", "standby")
            active.process.kill()
            await_progress(source, target)
    far("wait")
    assert_same(source, target)
    assert far.process.log().count("copied ") == 1


def test_three_brokers_survive_the_loss_of_one_and_of_each_active_tandem(host, postgres, cleanups):
    source, target = postgres
    open_bank(source)
    kafka = Kafka(3)
    cleanups.append(kafka.close)
    near = [host(name, capture(source) + send(kafka.url("bank")), a=source) for name in ("n1", "n2")]
    far = [host(name, receive(kafka.url("bank")) + apply(), b=target) for name in ("f1", "f2")]
    with repeating(source, transfer, pause=0.01):
        near[0].run()
        far[0].run()("wait", "--timeout", "3m")
        near[1].run().wait_for_state("shop", "standby")
        with repeating(target, audit, pause=0.05):
            partition = kafka.topics()["bank"].partitions[0]
            assert len(partition.replicas) == 3
            kafka.kill(partition.leader)
            await_progress(source, target)
            lose(near[0])
            await_progress(source, target)
            lose(far[0])
            far[1].run()
            await_progress(source, target)
    far[1]("wait", "--timeout", "3m")
    assert_same(source, target)
    assert "copied " not in far[1].process.log()


def test_a_sender_that_dies_inside_a_transaction_leaves_no_part_of_it(host, kafka, postgres):
    source, target = postgres
    source.sql("create table t (id int primary key, v text)")
    topic = kafka.new_name()
    near = host("near", capture(source) + send(kafka.url(topic)), a=source).run()
    far = host("far", receive(kafka.url(topic)) + apply(), b=target).run()
    far("wait")
    near("pause", "out")
    source.sql(
        "insert into t select i, (select string_agg(md5(i || ' ' || j), '') from generate_series(1, 30) j) "
        "from generate_series(1, 60000) i"
    )
    eventually(lambda: near.status("shop")["trail_bytes"] > 50 << 20)
    before = kafka.end_of(topic)
    near("resume", "out")
    near.restart()
    far("wait", "--timeout", "2m")
    assert_same(source, target)
    assert kafka.end_of(topic) > before + 200


def test_a_standby_apply_holds_no_trail_and_takes_over(host, kafka, postgres):
    source, target = postgres
    source.sql("create table t (id serial primary key, v text)")
    url = kafka.url(kafka.new_name())
    host("near", capture(source) + send(url), a=source).run()
    active, standby = (
        host(name, receive(url, 'trail_limit = "100kB"') + apply(), b=target) for name in ("one", "two")
    )
    active.run()("wait")
    standby.run().wait_for_state("replica", "standby")
    write = "insert into t (v) select md5(random()::text) from generate_series(1, 2000)"
    for _ in range(5):
        source.sql(write)
    active("wait")
    reached = source.value("select pg_current_wal_lsn()::text")
    source.sql(write)
    eventually(lambda: source.value(f"select '{standby.status('shop')['position']}'::pg_lsn > '{reached}'"))
    lose(active)
    source.sql(write)
    standby("wait")
    assert_same(source, target)


def test_expired_retention_is_a_gap_with_a_way_out(host, kafka, sqlite):
    source, target = sqlite
    fill(source, "t", 9)
    topic = kafka.new_name()
    near = host("near", capture(source) + send(kafka.url(topic)), a=source).run()
    far = host("far", receive(kafka.url(topic)) + apply(), b=target).run()
    far("wait")

    # What it has read already may expire.
    kafka.expire(topic)
    source.sql("delete from t where id = 1")
    far.restart()("wait")
    far.process.stop()
    source.sql("delete from t where id = 2")
    near("wait")
    kafka.expire(topic)
    source.sql("delete from t where id = 3")
    assert "tandem teardown shop" in far.run().wait_for_error("shop", "its retention has passed")["fix"]
    assert target.value("select min(id) from t") == 2
    far.process.stop()
    far("teardown", "shop", "--yes")
    far.run().wait_for_error("replica", "retention passed")
    far("recopy", "replica", "--all", "--yes")
    far("wait")
    assert_same(source, target)


def test_a_topic_holds_one_trail_until_it_is_given_up(host, kafka, sqlite):
    one, other = sqlite
    for source in sqlite:
        fill(source, "t", 1)
    url = kafka.url(kafka.new_name())
    first = host("first", capture(one) + send(url), a=one)
    second = host("second", capture(other, name="other") + send(url, trail="other"), a=other)
    first("run", "--once")
    assert "the changes of another capture" in second("run", "--once", code=3).stderr
    assert "the topics stay" in first("teardown", "--yes").text
    second("run", "--once")


def test_a_capture_goes_on_while_kafka_is_down(host, sqlite, cleanups):
    source, target = sqlite
    fill(source, "t", 3)
    with closing(Kafka()) as kafka:
        near = host(
            "near", capture(source) + send(kafka.url("shop"), 'timeout = "3s"') + apply(), a=source, b=target
        )
        near("run", "--once")
        kafka.processes[0].send_signal(signal.SIGSTOP)
        near.run()
        source.sql("delete from t where id = 1")
        eventually(lambda: target.value("select count(*) from t") == 2)
        assert "Kafka: cannot" in near.wait_for_state("out", "retrying")["error"]
        kafka.processes[0].send_signal(signal.SIGCONT)
        near("wait")


def test_an_idle_publisher_notices_that_kafka_is_down(host, sqlite):
    fill(sqlite[0], "t", 3)
    with closing(Kafka()) as kafka:
        near = host("near", capture(sqlite[0]) + publish(kafka.url(), 'timeout = "5s"'), a=sqlite[0]).run()
        near("wait")
        kafka.processes[0].send_signal(signal.SIGSTOP)
        status = near.wait_for_state("events", "retrying")
        kafka.processes[0].send_signal(signal.SIGCONT)
        assert "Kafka" in status["error"] and status.get("lag_seconds") != 0
        eventually(lambda: near.status("events").get("lag_seconds") == 0)


@pytest.fixture
def secured_kafka(tandem):
    tandem("certs", "broker,127.0.0.1")
    certs = tandem.folder / "certs"
    (certs / "both.pem").write_text((certs / "broker.key").read_text() + (certs / "broker.pem").read_text())
    login = 'org.apache.kafka.common.security.plain.PlainLoginModule required user_tandem="hunter2";'
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certs / "both.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.secured.plain.sasl.jaas.config": login,
    }
    with closing(Kafka(secured=True, settings=settings)) as kafka:
        yield kafka, certs / "ca.pem"


def test_tls_and_sasl_settings_pass_through(host, sqlite, secured_kafka):
    source, target = sqlite
    fill(source, "t", 3)
    kafka, authority = secured_kafka
    url = f"kafka://127.0.0.1:{kafka.secured_port}/shop"
    settings = f"""kafka.security.protocol = "SASL_SSL"
        kafka."ssl.ca.location" = "{authority}"
        kafka.sasl = {{ mechanism = "PLAIN", username = "tandem", password = "${{KAFKA_PASSWORD}}" }}"""
    both = host(
        "both",
        capture(source) + send(url, settings) + receive(url, settings, "back") + apply(trail="back"),
        a=source,
        b=target,
    )
    assert "KAFKA_PASSWORD is not set" in both("check", code=2).stdout
    both.environment["KAFKA_PASSWORD"] = "hunter3"
    text = both("check", "--verbose", code=None).text
    assert "Authentication failed" in text and "hunter" not in text
    both.environment["KAFKA_PASSWORD"] = "hunter2"
    both.run()("wait")
    assert_same(source, target)


def test_a_receive_goes_on_after_its_topics_were_deleted(host, kafka, sqlite):
    source, target = sqlite
    fill(source, "t", 1)
    name = kafka.new_name()
    near = host("near", capture(source) + send(kafka.url(name), 'timeout = "4s"'), a=source).run()
    far = host("far", receive(kafka.url(name), 'timeout = "4s"') + apply(), b=target).run()
    far("wait")
    near.process.stop()
    for deletion in kafka.admin.delete_topics(
        [topic for topic in kafka.topics() if topic.startswith(name)]
    ).values():
        deletion.result()
    eventually(lambda: not any(topic.startswith(name) for topic in kafka.topics()))
    eventually(lambda: far.status("shop").get("error"))
    near.run()
    source.sql("insert into t (id) values (2)")
    eventually(lambda: target.value("select count(*) from t") == 2)


@pytest.mark.parametrize("place", ["capture", "send"])
def test_a_standby_with_an_empty_disk_knows_of_a_masked_columns_renaming(host, kafka, postgres, place):
    source, target = postgres
    source.sql("create table t (id int primary key, card text)")
    url, rule = kafka.url(kafka.new_name()), 'map = [{ table = "t", drop = ["card"] }]'
    rules = {"capture": "", "send": ""} | {place: rule}
    config = capture(source, rules["capture"]) + send(url, f"takeover = true\n{rules['send']}")
    first, far = host("first", config, a=source).run(), host("far", receive(url) + apply(), b=target).run()
    far("wait")
    source.sql("alter table t rename card to pan; insert into t values (1, 'secret')")
    far("wait")
    lose(first)
    source.sql("insert into t values (2, 'secret')")
    host("second", config, a=source).run()
    eventually(lambda: target.rows("select * from t order by 1") == [(1,), (2,)])
