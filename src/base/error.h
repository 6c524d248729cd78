#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace pgsink {

namespace sqlstate {
inline constexpr std::string_view kWarning = "01000";
inline constexpr std::string_view kConnectionFailure = "08006";
inline constexpr std::string_view kFeatureNotSupported = "0A000";
inline constexpr std::string_view kDataException = "22000";
inline constexpr std::string_view kNumericOutOfRange = "22003";
inline constexpr std::string_view kInvalidParameter = "22023";
inline constexpr std::string_view kInvalidEscape = "22025";
inline constexpr std::string_view kForeignKeyViolation = "23503";
inline constexpr std::string_view kUniqueViolation = "23505";
inline constexpr std::string_view kReadOnlyTransaction = "25006";
inline constexpr std::string_view kSerializationFailure = "40001";
inline constexpr std::string_view kInsufficientPrivilege = "42501";
inline constexpr std::string_view kUndefinedColumn = "42703";
inline constexpr std::string_view kUndefinedObject = "42704";
inline constexpr std::string_view kDuplicateObject = "42710";
inline constexpr std::string_view kDatatypeMismatch = "42804";
inline constexpr std::string_view kWrongObjectType = "42809";
inline constexpr std::string_view kUndefinedTable = "42P01";
inline constexpr std::string_view kInsufficientResources = "53000";
inline constexpr std::string_view kOutOfMemory = "53200";
inline constexpr std::string_view kConfigurationLimit = "53400";
inline constexpr std::string_view kProgramLimit = "54000";
inline constexpr std::string_view kNotInPrerequisiteState = "55000";
inline constexpr std::string_view kLockNotAvailable = "55P03";
inline constexpr std::string_view kQueryCanceled = "57014";
inline constexpr std::string_view kIoError = "58030";
inline constexpr std::string_view kUndefinedFile = "58P01";
inline constexpr std::string_view kInvalidOptionName = "HV00D";
inline constexpr std::string_view kSchemaNotFound = "HV00Q";
inline constexpr std::string_view kInternal = "XX000";
inline constexpr std::string_view kDataCorrupted = "XX001";
}  // namespace sqlstate

// Everything the core throws. The shim raises it as a PostgreSQL error. All text is UTF-8.
class Error : public std::exception {
 public:
  Error(std::string_view code, std::string cause, std::string next_step = {}, std::string more = {})
      : sqlstate(code),
        message(std::move(cause)),
        hint(std::move(next_step)),
        detail(std::move(more)) {}

  const char* what() const noexcept override { return message.c_str(); }

  std::string sqlstate;
  std::string message;
  std::string hint;
  std::string detail;
};

}  // namespace pgsink
