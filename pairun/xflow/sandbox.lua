-- Runs first in each new Lua state. It leaves an xflow the pure parts of the standard library, and gives the host
-- one function with which to call it. `ask` is the only Python object here, and no xflow can reach an upvalue.
local ask = ...
local error, ipairs, pairs, pcall, select, tostring, type = error, ipairs, pairs, pcall, select, tostring, type
local compile, byte, concat, rawget, unpack = loadstring, string.byte, table.concat, rawget, unpack

local function only(library, names)
  local kept = {}
  for name in names:gmatch("%S+") do kept[name] = true end
  for name in pairs(library) do
    if not kept[name] then library[name] = nil end
  end
end

only(os, "clock date difftime time")
only(_G, [[_G _VERSION assert collectgarbage coroutine error getmetatable ipairs math next os pairs pcall rawequal
  rawget rawset select setmetatable string table tonumber tostring type unpack xpcall]])
string.dump = nil
local globals = _G

-- Lua 5.1 runs bytecode unchecked, which would let it read and write the process's memory.
local function from_text(text, name)
  if byte(text) == 27 then return nil, "compiled Lua is not allowed" end
  return compile(text, name)
end
loadstring = from_text

function print(...)
  local words = {...}
  for index = 1, select("#", ...) do words[index] = tostring(words[index]) end
  ask("print", concat(words, "\t"), "")
end

Builtin = {}
for _, name in ipairs({"GetAllColumnNames", "GetColumnDataTypes"}) do
  Builtin[name] = function(table_name, separator)
    local ok, answer = ask(name, tostring(table_name), tostring(separator or ","))
    if not ok then error("Builtin." .. name .. ": " .. answer, 2) end
    return answer
  end
end

local function run(files, name, arguments, result_count)
  for _, file in ipairs(files) do
    local chunk, problem = from_text(file[2], "@" .. file[1])
    if not chunk then error(problem, 0) end
    chunk()
  end
  local target = rawget(globals, name)
  if type(target) ~= "function" then error('its Lua has no function "' .. name .. '"', 0) end
  if not arguments then return end
  local results = {target(unpack(arguments))}
  for index = 1, result_count do
    local kind = type(results[index])
    if kind ~= "nil" and kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
      error("result " .. index .. " of " .. name .. " is a " .. kind .. ", and must be a string or a number", 0)
    end
    results[index] = kind == "nil" and "" or tostring(results[index])
  end
  return unpack(results, 1, result_count)
end

local function outcome(ok, ...)
  if ok then return {"results", ...} end
  local kind = type((...))
  return {"error", (kind == "string" or kind == "number") and tostring((...)) or "its Lua raised a " .. kind}
end

return function(...) return outcome(pcall(run, ...)) end
