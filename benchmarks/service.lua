-- For wrk. The arguments are a path, the number of conversations that it names with %d,
-- a file with the body, the text that every answer must hold, and a name for this run.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  path, conversations, expected, run = args[1], tonumber(args[2]), args[4], args[5]
  body = io.open(args[3]):read("*a")
  sent, wrong = 0, 0
end

function request()
  sent = sent + 1
  wrk.headers["Idempotency-Key"] = run .. "-" .. sent
  return wrk.format("POST", path:format(sent % conversations), nil, body)
end

function response(status, headers, answer)
  if status ~= 200 or not answer:find(expected, 1, true) then
    wrong = wrong + 1
  end
end

function done(summary)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(summary.requests, summary.duration, failed)
end
