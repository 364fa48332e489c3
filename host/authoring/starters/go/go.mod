module PLUGIN_NAME

go 1.24

require konsort.dev/sdk v0.0.0

replace konsort.dev/sdk => ./sdk
