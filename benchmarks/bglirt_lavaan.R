# The hierarchical link in lavaan, by marginal maximum likelihood with its default settings.
# Usage: Rscript bglirt_lavaan.R WIDE.csv, with responses Y1... and log times T1...
suppressMessages(library(lavaan))
data <- read.csv(commandArgs(TRUE)[1])
responses <- grep("^Y", names(data), value = TRUE)
times <- grep("^T", names(data), value = TRUE)
model <- paste(
  "ability =~", paste(responses, collapse = " + "), "\n",
  "slowness =~", paste(times, collapse = " + ")
)
cat("version", as.character(packageVersion("lavaan")), "\n")
seconds <- system.time(
  fit <- cfa(model, data, ordered = responses, estimator = "MML", std.lv = TRUE, verbose = TRUE)
)[["elapsed"]]
cat("finished", seconds, -fit@optim$fx, "\n")
