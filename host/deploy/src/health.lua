local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function is(name, value)
  return conditions[name] ~= nil and conditions[name].status == value
end

local function health(state, name)
  return { status = state, message = conditions[name].message }
end

if is("Paused", "True") then
  return health("Suspended", "Paused")
end
local is_stale = status.observedGeneration ~= nil and status.observedGeneration ~= obj.metadata.generation
if is_stale or conditions["Ready"] == nil then
  return { status = "Progressing", message = "its latest spec is not reconciled yet" }
end
if is("Stalled", "True") then
  return health("Degraded", "Stalled")
end
if is("Reconciling", "True") then
  return health("Progressing", "Reconciling")
end
if not is("Ready", "True") then
  return health("Progressing", "Ready")
end
return { status = "Healthy" }
