module konsort.dev/sdk

go 1.24
