-- CLUSTER and DROP EVENT TRIGGER fire no event trigger, and the next statement depends on them.
-- setup
create table parent (id int constraint parent_key primary key);
create table child (id int primary key, parent int references parent);
insert into parent values (1);
create function nothing() returns event_trigger language plpgsql as 'begin end';
create event trigger watcher on table_rewrite execute function nothing();
-- changes
cluster parent using parent_key;
alter table parent alter id type bigint;
drop event trigger watcher;
drop function nothing;
insert into child values (1, 1);
