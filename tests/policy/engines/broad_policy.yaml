# This policy uses most kinds of standard rule, so that the engines are compared on them.
version: 1
tools:
  get_sales:
    callers: [programmatic]
    effect: read
    arguments:
      region: {enum: [north, south]}
      month: {pattern: "20[0-9]{2}-[0-9]{2}"}
      limit: {min: 1, max: 500, optional: true}
    max_calls: 12
  fetch_page:
    arguments:
      url: {hosts: [example.com, "*.example.com"]}
    labels: [untrusted]
  read_file:
    arguments:
      path: {under: [/srv/reports], not: {under: [/srv/reports/private]}}
  issue_refund:
    effect: write
    principals: [billing-app]
    once: true
    after: {untrusted: hold}
    arguments:
      customer_id: {same_as: metadata.customer_id}
      amount: {min: 0.01, max_total: 2000}
      notify: {emails: ["*@example.com"], optional: true}
    approval: {unless: {amount: {max: 100}}}
    approvers: [on-call, "group:finance"]
    mask: [card_holder]
  builtin:shell:
    approval: {unless: {commands: {commands: [git status, pytest]}}}
  builtin:code_interpreter: {network: [pypi.org]}
  mcp:tickets.search: {callers: [programmatic], effect: read}
mcp_servers:
  tickets: {hosts: [mcp.example.com]}
requests: {models: ["gpt-*"], store: false}
budgets:
  program: {calls: 50, wall_time: 2m, result_bytes: 1MiB, cost_usd: 0.50}
  run: {calls: 200, programs: 10}
  principal: {window: 1h, calls: 5000, cost_usd: 20}
prices:
  my-deployment: {input: 5, cached_input: 0.5, output: 30}
