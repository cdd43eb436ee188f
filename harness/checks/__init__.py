"""One file for each rule. A check reads an Observation and yields Findings; it compiles nothing."""
