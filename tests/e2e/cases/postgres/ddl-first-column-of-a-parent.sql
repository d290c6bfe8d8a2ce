-- A table without columns has no rows in the log until it gets one.
-- setup
create table other (id int primary key);
-- changes
create table bare ();
create table heir (c text) inherits (bare);
alter table bare add c text;
insert into bare values ('a');
insert into heir values ('b');
