create procedure note_history(change jsonb) language sql as $$
  insert into history values (
    (change ->> 'commit_time')::timestamptz, change ->> 'table', change ->> 'operation',
    change -> 'before', change -> 'after')
$$;
