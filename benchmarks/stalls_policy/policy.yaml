version: 1
results: {redact_credentials: true}
programs: {forbid: [dynamic_code], listed_tools_only: true}
tools:
  get_sales:
    callers: [direct, programmatic]
    effect: read
    arguments:
      region: {enum: [north, south, east, west]}
      month: {pattern: "20[0-9]{2}-[0-9]{2}"}
      limit: {min: 1, max: 500}
  "list_*": {callers: [direct, programmatic], effect: read}
  get_customer: {callers: [direct, programmatic], effect: read, redact: [rows.ssn]}
  fetch_page: {callers: [direct, programmatic], effect: read}
  read_file: {effect: read}
  send_report:
    arguments:
      to: {emails: ["*@example.com"]}
  issue_refund: {effect: write}
budgets:
  program: {calls: 5000}
  run: {calls: 5000}
limits:
  reads: {tools: [get_sales, "list_*"], per: [principal], window: 1h, calls: 10000000}
