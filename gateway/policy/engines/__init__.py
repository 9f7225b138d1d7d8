"""This package runs Rego. It knows nothing of policy.yaml, or of what the rules are for.

engine              what is asked of any engine
embedded, binary    Wasm in this process, and the bytes of its modules
native, compiler    its compilation to machine code, and the process that does that
builtins            the builtins that the gateway answers for that Wasm
server, opa_api     an OPA server, and the calls of its REST API
"""
