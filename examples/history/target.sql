create table history (committed_at timestamptz, table_name text, operation text, old_row json, new_row json);
