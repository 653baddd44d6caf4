# Copy into .gitlab-ci.yml, and set the variables PROOFMARK_GIT and PROOFMARK_REV to a Proofmark
# repository and a commit of it. Protect allowed_signers and policy.toml with CODEOWNERS: whoever can
# change them decides what passes.
evidence:
  image: rust:1.95
  script:
    - cargo install --locked --git "$PROOFMARK_GIT" --rev "$PROOFMARK_REV" proofmark
    - proofmark verify evidence --trust allowed_signers --policy policy.toml --format junit > proofmark.xml
  artifacts:
    when: always
    reports:
      junit: proofmark.xml
