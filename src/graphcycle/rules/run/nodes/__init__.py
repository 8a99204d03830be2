"""One rule per node. A rule looks at the run and returns facts to append, a question, or jobs to do."""
