function handle(change)
  if change.conflict ~= "update_differs" then return end
  local edits = {}
  for column, value in pairs(change.after) do
    local old, found = change.before[column], change.found[column]
    if value ~= old then
      -- Both sides changed this column, so leave the conflict unresolved for a person to decide.
      if found ~= old and found ~= value then return end
      edits[column] = value
    end
  end
  if next(edits) == nil then return false end
  return { operation = "update", before = change.found, after = edits }
end
