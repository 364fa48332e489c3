module conformance

go 1.26.0

require (
	k8s.io/api v0.36.2
	k8s.io/apimachinery v0.36.2
	konsort.dev/sdk v0.0.0
)

replace konsort.dev/sdk => ./sdk
