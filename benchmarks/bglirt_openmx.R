# The hierarchical link in OpenMx, by full-information maximum likelihood with its default settings.
# Usage: Rscript bglirt_openmx.R WIDE.csv, with responses Y1... and log times T1...
suppressMessages(library(OpenMx))
data <- read.csv(commandArgs(TRUE)[1])
responses <- grep("^Y", names(data), value = TRUE)
times <- grep("^T", names(data), value = TRUE)
thresholds <- -qnorm(colMeans(data[responses], na.rm = TRUE)) * sqrt(1 + 0.7^2)
data[responses] <- mxFactor(data[responses], levels = 0:1)
factors <- c("ability", "slowness")
model <- mxModel(
  "hierarchical", type = "RAM", manifestVars = c(responses, times), latentVars = factors,
  mxPath("ability", responses, values = 0.7),
  mxPath("slowness", times, values = 0.3),
  mxPath(c(factors, responses), arrows = 2, free = FALSE, values = 1),
  mxPath("ability", "slowness", arrows = 2, values = 0),
  mxPath(times, arrows = 2, values = 0.7 * sapply(data[times], var, na.rm = TRUE), lbound = 1e-4),
  mxPath("one", times, values = colMeans(data[times], na.rm = TRUE)),
  mxThreshold(responses, nThresh = 1, free = TRUE, values = thresholds),
  mxData(data, "raw")
)
cat("version", as.character(packageVersion("OpenMx")), "\n")
seconds <- system.time(fit <- mxRun(model, silent = TRUE))[["elapsed"]]
cat("finished", seconds, logLik(fit), "\n")
