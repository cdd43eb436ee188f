"""The case under the compiler: tracing it, watching the pass, and running its graphs at each depth."""
