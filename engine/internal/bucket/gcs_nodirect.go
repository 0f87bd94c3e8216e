//go:build disable_grpc_modules && !nobuckets

package bucket

import "os"

// This build tag leaves out the code for Direct Connectivity. On Google Cloud the storage
// library would still choose it for ?grpc=true, and then fail to connect. The library's
// only switch is this variable.
func init() {
	_ = os.Setenv("GOOGLE_CLOUD_DISABLE_DIRECT_PATH", "true") // It fails only for an invalid name.
}
