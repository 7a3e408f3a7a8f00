package auth

func Declares(method string) bool {
	_, declared := permissions[method]
	return declared
}

func PermissionCount() int { return len(permissions) }
