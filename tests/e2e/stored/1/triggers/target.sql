SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA tandem;
CREATE FUNCTION tandem.enqueue(topic text, payload bytea) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'bytes', $2)$_$;
CREATE FUNCTION tandem.enqueue(topic text, payload json) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'json', convert_to($2::text, 'UTF8'))$_$;
CREATE FUNCTION tandem.enqueue(topic text, payload jsonb) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'json', convert_to($2::text, 'UTF8'))$_$;
CREATE FUNCTION tandem.enqueue(topic text, payload text) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message($1, 'text', convert_to($2, 'UTF8'))$_$;
CREATE FUNCTION tandem.enqueue_change(change jsonb) RETURNS void
    LANGUAGE sql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$SELECT tandem.put_message('change', 'change', convert_to($1::text, 'UTF8'))$_$;
CREATE FUNCTION tandem.put_message(topic text, format text, payload bytea) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
  DECLARE
    place tid;
  BEGIN
    IF coalesce(octet_length(topic), 0) NOT BETWEEN 1 AND 200 THEN
      RAISE 'a message needs a topic of 1 to 200 bytes';
    END IF;
    IF payload IS NULL THEN RAISE 'a message needs a payload that is not NULL'; END IF;
    INSERT INTO tandem.messages VALUES (DEFAULT, $1, $2, $3) RETURNING ctid INTO place;
    DELETE FROM tandem.messages WHERE ctid = place;
  END $_$;
CREATE FUNCTION tandem.set_attribute(name text, value text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $_$
  DECLARE place tid;
  BEGIN
    IF name IS NULL OR octet_length(name) > 100 OR octet_length(value) > 1000 THEN
      RAISE 'an attribute needs a name of up to 100 bytes, and a value of up to 1000';
    END IF;
    INSERT INTO tandem.notes VALUES (DEFAULT, $1, $2) RETURNING ctid INTO place;
    DELETE FROM tandem.notes WHERE ctid = place;
  END $_$;
CREATE FUNCTION tandem.set_session_tag(tag text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
  DECLARE origin text;
  BEGIN
    IF octet_length(tag) > 100 THEN RAISE 'a tag may have up to 100 bytes'; END IF;
    IF pg_replication_origin_session_is_setup() THEN PERFORM pg_replication_origin_session_reset(); END IF;
    PERFORM set_config('tandem.session_tag', concat('=', tag), false);
    IF coalesce(tag, '') = '' THEN RETURN; END IF;
    FOR number IN 1..1000 LOOP
      SELECT format('tandem:%s:%s:%s', oid, number, tag) INTO origin FROM pg_database WHERE datname = current_database();
      BEGIN
        IF pg_replication_origin_oid(origin) IS NULL THEN PERFORM pg_replication_origin_create(origin); END IF;
        PERFORM pg_replication_origin_session_setup(origin);
        RETURN;
      EXCEPTION WHEN object_in_use OR unique_violation THEN NULL;
      END;
    END LOOP;
    RAISE 'too many sessions have this tag';
  END $$;
CREATE FUNCTION tandem.set_tag(tag text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    AS $$
  DECLARE place tid;
  BEGIN
    IF octet_length(tag) > 100 THEN RAISE 'a tag may have up to 100 bytes'; END IF;
    PERFORM set_config('tandem.tag', concat('=', tag), true);
    INSERT INTO tandem.notes VALUES (DEFAULT, NULL, tag) RETURNING ctid INTO place;
    DELETE FROM tandem.notes WHERE ctid = place;
  END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.parked (
    id integer NOT NULL,
    v text
);
CREATE TABLE public.resolved (
    id integer NOT NULL,
    v text
);
CREATE TABLE public.spoilt (
    id integer NOT NULL,
    v text
);
CREATE TABLE public.waiting (
    id integer NOT NULL,
    v text
);
CREATE VIEW tandem.format AS
 SELECT 1 AS version;
CREATE TABLE tandem.messages (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    topic text,
    format text,
    payload bytea
);
CREATE TABLE tandem.notes (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    name text,
    value text,
    "user" text DEFAULT SESSION_USER,
    application text DEFAULT current_setting('application_name'::text),
    client text DEFAULT host(inet_client_addr()),
    session text DEFAULT pg_backend_pid()
);
CREATE TABLE tandem.progress (
    apply_id text NOT NULL,
    slot integer NOT NULL,
    epoch bigint NOT NULL,
    writes bigint NOT NULL,
    capture_id text NOT NULL,
    "position" text,
    provenance bytea
);
CREATE TABLE tandem.records (
    apply_id text NOT NULL,
    kind text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    value bytea NOT NULL
);
COPY public.parked (id, v) FROM stdin;
2	x2
1	target
\.
COPY public.resolved (id, v) FROM stdin;
2	x2
1	source
\.
COPY public.spoilt (id, v) FROM stdin;
2	x2
1	target
\.
COPY public.waiting (id, v) FROM stdin;
1	x1
2	x2
\.
COPY tandem.messages (id, topic, format, payload) FROM stdin;
\.
COPY tandem.notes (id, name, value, "user", application, client, session) FROM stdin;
\.
COPY tandem.progress (apply_id, slot, epoch, writes, capture_id, "position", provenance) FROM stdin;
apply_3f822d629a8c	1	4490904730731782105	5	capture_66cf334858ac	\N	\N
apply_3f822d629a8c	3	4490904730731782105	4	capture_66cf334858ac	\N	\N
apply_3f822d629a8c	5	4490904730731782105	0	capture_66cf334858ac	\N	\N
apply_3f822d629a8c	4	4490904730731782105	4	capture_66cf334858ac	\N	\N
apply_3f822d629a8c	2	4490904730731782105	3	capture_66cf334858ac	\N	\N
apply_3f822d629a8c	0	4490904730731782105	13	capture_66cf334858ac	8	\\x14636170747572655f3636636633333438353861630008000800000000000000
\.
COPY tandem.records (apply_id, kind, key, value) FROM stdin;
apply_3f822d629a8c	trail	id	\\x44dda33b7e0f06da
apply_3f822d629a8c	table	df1d905023f3e50b8	\\x067075626c69630673706f696c7424706f737467726573716c3a373732343639313437323139363032323535343a3136333834908001b3b8d6ba8da6fa922bfad1959ffecfbefd0f000100060000000600010d7075626c69632e73706f696c74010673706f696c74067075626c69630673706f696c74000000000000
apply_3f822d629a8c	table	d915ad1396889f6b0	\\x067075626c6963067061726b656424706f737467726573716c3a373732343639313437323139363032323535343a3136333834828001deb9fcd0a28ddabdbd01f694caf9cdda84edbe01000100060000000600010d7075626c69632e7061726b656401067061726b6564067075626c6963067061726b6564000000000000
apply_3f822d629a8c	table	d73a6946ae06a9041	\\x067075626c6963087265736f6c76656424706f737467726573716c3a373732343639313437323139363032323535343a313633383489800193acfcc8e188a5bd9701f2a0a9af84f981c431000100060000000600010f7075626c69632e7265736f6c76656401087265736f6c766564067075626c6963087265736f6c766564000000000000
apply_3f822d629a8c	table	dabd5881027490db9	\\x067075626c69630777616974696e6724706f737467726573716c3a373732343639313437323139363032323535343a313633383497800190b1b8dae183e6c99201e78bf3ca96f4d3c09201000100060000000600010e7075626c69632e77616974696e67010777616974696e67067075626c69630777616974696e67000000000000
apply_3f822d629a8c	sequences	set for	\\x393231626530613239663265346637622036
apply_3f822d629a8c	last parked	id	\\x31
apply_3f822d629a8c	parked changes	000000000001/000000000000	\\x2f00828001067075626c6963067061726b656401020269640307696e7465676572000176060474657874000100000000120400010c31127831010c3132736f75726365
apply_3f822d629a8c	parked	000000000001	\\x01000007000663c45d3efae78d0601000663c45d435e8c000007000663c45d3efae78d060100004474686520726f772064696666657273206f6e20746865207461726765743a2076206973202774617267657427207768657265202778312720776173206578706563746564828001067075626c6963067061726b656401020269640307696e7465676572000176060474657874000100000000010204013102027831020401310206746172676574020401310206736f757263650000010d7075626c69632e7061726b6564014301
apply_3f822d629a8c	conflict	00001798544890852413	\\x000663c45d54f43d000008000663c45d54661594060101014474686520726f772064696666657273206f6e20746865207461726765743a2076206973202774617267657427207768657265202778312720776173206578706563746564898001067075626c6963087265736f6c76656401020269640307696e7465676572000176060474657874000100000000010204013102027831020401310206746172676574020401310206736f75726365
\.
ALTER TABLE ONLY public.parked
    ADD CONSTRAINT parked_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.resolved
    ADD CONSTRAINT resolved_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.spoilt
    ADD CONSTRAINT spoilt_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.waiting
    ADD CONSTRAINT waiting_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tandem.progress
    ADD CONSTRAINT progress_pkey PRIMARY KEY (apply_id, slot);
ALTER TABLE ONLY tandem.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (kind, apply_id, key);
GRANT USAGE ON SCHEMA tandem TO PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload json) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue(topic text, payload text) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.enqueue_change(change jsonb) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.put_message(topic text, format text, payload bytea) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.set_attribute(name text, value text) FROM PUBLIC;
REVOKE ALL ON FUNCTION tandem.set_tag(tag text) FROM PUBLIC;
