"""From signatures to decisions: classifiers, protocols, enrolment and identification."""
