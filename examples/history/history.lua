function handle(change)
  tandem.sql(
    "insert into history values ($1, $2, $3, $4, $5)",
    change.commit_time, change.table, change.operation, change.before, change.after
  )
end
