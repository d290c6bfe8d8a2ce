function handle(change)
  return { operation = "update", before = change.before, after = { deleted_at = change.commit_time } }
end
