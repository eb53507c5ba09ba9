std = "max"
exclude_files = { "target" }
-- The workloads keep their data on one line, as their LSL and C do.
files["bench"] = { max_string_line_length = false, max_code_line_length = false, max_line_length = false }
-- Annotations declare functions and give them no bodies.
files["lunatik/annotations"] = { unused_args = false, ignore = { "241" } }
-- The glue that a released snapshot holds keeps its objects in a global.
files["cli/tests/commands/released/plaza"] = { globals = { "REZZED" } }
