# METADATA
# title: The request itself
# description: Its models, whether it stores, and whether its cost can be counted. None applies if no model runs.
package standard.requests

import data.policy
import data.standard.matchers
import data.standard.verdict

findings := [] if {
	input.request.generates == false
} else := array.concat(sort(_not_allowed), sort(_unpriced))

_not_allowed contains verdict.stop("REQUEST_NOT_ALLOWED", "requests.models", words) if {
	policy.requests.models
	not _listed(object.get(input.request, "model", null))
	words := ["The policy does not allow this model. Use one that matches ", json.marshal(policy.requests.models), "."]
}

_not_allowed contains verdict.stop("REQUEST_NOT_ALLOWED", "requests.models", words) if {
	policy.requests.models
	_listed(input.request.model)
	some other in input.request.other_models
	not _listed(other)
	words := [
		"The request names a fallback, or a model for a tool, that the policy does not allow. ",
		"Use one that matches ", json.marshal(policy.requests.models), ".",
	]
}

_not_allowed contains verdict.stop("REQUEST_NOT_ALLOWED", "requests.store", words) if {
	policy.requests.store == false
	input.request.store != false
	words := ["The policy does not allow stored responses. Send `store: false`."]
}

_unpriced contains verdict.stop("PRICE_UNKNOWN", "budgets.price", words) if {
	not input.priced
	_limits_cost
	words := [
		"The policy limits cost, but the price of this model, or of a fallback, is unknown. ",
		"Add it under `prices` in policy.yaml.",
	]
}

_listed(name) if matchers.named(policy.requests.models, name)

_limits_cost if {
	some budget in policy.budgets
	budget.cost_usd
}

_limits_cost if {
	some limit in policy.limits
	limit.cost_usd
	input.principal in object.get(limit, "principals", [input.principal])
}
