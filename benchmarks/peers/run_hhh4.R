# hhh4 with power-law neighbour weights and random intercepts, fitted once; forecasts one week ahead.
suppressMessages(library(surveillance))

numbers <- function(name) unname(as.matrix(read.csv(paste0(name, ".csv"), header = FALSE)))
counts <- numbers("counts")
origins <- c(numbers("origins"))
share <- c(numbers("population")) / sum(numbers("population"))
series <- sts(counts, frequency = 52, population = share, neighbourhood = numbers("borders_crossed"))

seasonal <- function(formula, harmonics) addSeason2formula(formula, S = harmonics, period = 52)
seconds <- system.time(fit <- hhh4(series, list(
  ar = list(f = seasonal(~ -1 + ri(type = "iid"), 1)),
  ne = list(f = seasonal(~ -1 + log(pop) + ri(type = "iid"), 1), weights = W_powerlaw(maxlag = max(neighbourhood(series)))),
  end = list(f = seasonal(~ -1 + I((t - 208) / 100) + ri(type = "iid"), 3), offset = population(series)),
  family = "NegBin1", subset = 2:origins[1], data = list(t = seq_len(nrow(counts)) - 1, pop = population(series))
)))[["elapsed"]]
cat("hhh4 fitted in", round(seconds), "s; converged:", fit$convergence, "\n")

write(seconds, "seconds.txt")
mean <- predict(fit, newSubset = origins + 1, type = "response")
write.csv(mean, "mean.csv", row.names = FALSE)
write.csv(0 * mean + 1 / coef(fit)[["overdisp"]], "size.csv", row.names = FALSE)
