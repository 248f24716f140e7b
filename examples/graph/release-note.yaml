name: release-note
nodes:
  - id: write
    prompt: Write a release note for users, of at most 40 words, as the file note.md.
  - id: check
    run: >-
      test $(wc -w < "$SKILLRATCHET_IN/note.md") -le 40
      || { echo "The note has over 40 words."; exit 1; }
  - id: publish
    run: cp "$SKILLRATCHET_IN/note.md" RELEASE.md
edges:
  - {from: write, to: check, produces: [note]}
  - {from: write, to: publish, produces: [note]}
  - {from: check, to: publish}
  - {from: check, to: write, condition: fail}
  - {from: publish, to: write, condition: fail}
