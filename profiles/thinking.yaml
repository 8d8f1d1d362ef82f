# The reference server for sequential thinking, which touches nothing.
name: thinking
known_as: [sequential-thinking, sequentialthinking]
groups:
  - verbs: [compute]
    tools:
      sequentialthinking: thought nextThoughtNeeded thoughtNumber totalThoughts isRevision revisesThought
        branchFromThought branchId needsMoreThoughts
