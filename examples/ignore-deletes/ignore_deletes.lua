function handle(change)
  return false
end
