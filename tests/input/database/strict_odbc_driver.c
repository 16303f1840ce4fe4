// An ODBC driver that takes every liberty that the reference gives, and grants no other.
//
// A statement is "TYPE SIZE SCALE NAME VALUE,VALUE,…", and gives one column. The values "null" and
// "fail" do as they say, and "<>" is a surrogate pair, which is never split. "BEGIN" opens a
// transaction. A disconnect leaves the file "disconnected". The variable DBMS names the database.

#include <sqlext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostRows = 100000 };

static int type, size, scale, has_column, in_transaction;
static char name[4096];
static char* values[kMostRows];
static long rows, first_row, current_row, offset;

static long block_rows = 1;
static SQLULEN* fetched;
static SQLUSMALLINT* statuses;
static SQLSMALLINT bound_type;
static char* bound;
static SQLLEN bound_width, *bound_lengths;

static const char* states[2];
static const char* complaint;

static SQLRETURN Refuse(const char* state, const char* message) {
  states[0] = state;
  states[1] = NULL;
  complaint = message;
  return SQL_ERROR;
}

static SQLRETURN Answer(const char* text, void* out, SQLSMALLINT room, SQLSMALLINT* length) {
  if (out != NULL) snprintf(out, room, "%s", text);
  if (length != NULL) *length = strlen(text);
  return strlen(text) < room ? SQL_SUCCESS : SQL_SUCCESS_WITH_INFO;
}

// Returns the characters that fit. It never tells how long a value is that does not.
static long Put(const char* text, SQLSMALLINT c_type, char* out, SQLLEN room, SQLLEN* length) {
  const long unit = c_type == SQL_C_WCHAR ? 2 : 1;
  const long whole = strlen(text);
  long fitting = whole < room / unit ? whole : room / unit - 1;
  if (text[fitting] == '>') --fitting;
  memset(out, 0, (fitting + 1) * unit);
  for (long i = 0; i < fitting; ++i) {
    const unsigned short letter = text[i] == '<' ? 0xD83E : text[i] == '>' ? 0xDDCA : text[i];
    memcpy(out + i * unit, &letter, unit);
  }
  *length = strcmp(text, "null") == 0 ? SQL_NULL_DATA
            : fitting < whole         ? SQL_NO_TOTAL
                                      : whole * unit;
  return fitting;
}

SQLRETURN SQLAllocHandle(SQLSMALLINT kind, SQLHANDLE parent, SQLHANDLE* handle) {
  *handle = malloc(1);
  return SQL_SUCCESS;
}

SQLRETURN SQLFreeHandle(SQLSMALLINT kind, SQLHANDLE handle) {
  free(handle);
  return SQL_SUCCESS;
}

SQLRETURN SQLSetEnvAttr(SQLHENV handle, SQLINTEGER which, SQLPOINTER value, SQLINTEGER length) {
  return SQL_SUCCESS;
}

SQLRETURN SQLDriverConnect(SQLHDBC handle, SQLHWND window, SQLCHAR* in, SQLSMALLINT in_length,
                           SQLCHAR* out, SQLSMALLINT room, SQLSMALLINT* length, SQLUSMALLINT mode) {
  return SQL_SUCCESS;
}

SQLRETURN SQLEndTran(SQLSMALLINT kind, SQLHANDLE handle, SQLSMALLINT outcome) {
  if (outcome == SQL_ROLLBACK) in_transaction = 0;
  return SQL_SUCCESS;
}

SQLRETURN SQLDisconnect(SQLHDBC handle) {
  if (in_transaction) return Refuse("25000", "a transaction is open");
  fclose(fopen("disconnected", "w"));
  return SQL_SUCCESS;
}

SQLRETURN SQLGetInfo(SQLHDBC handle, SQLUSMALLINT which, SQLPOINTER out, SQLSMALLINT room,
                     SQLSMALLINT* length) {
  if (which == SQL_DRIVER_ODBC_VER) return Answer("03.00", out, room, length);
  if (which == SQL_DBMS_NAME && getenv("DBMS")) return Answer(getenv("DBMS"), out, room, length);
  if (which == SQL_DBMS_NAME || which == SQL_DRIVER_NAME) return Answer("x", out, room, length);
  if (which != SQL_GETDATA_EXTENSIONS) return Refuse("HY096", "no such information");
  *(SQLUINTEGER*)out = SQL_GD_BLOCK | SQL_GD_BOUND;
  return SQL_SUCCESS;
}

SQLRETURN SQLGetDiagRec(SQLSMALLINT kind, SQLHANDLE handle, SQLSMALLINT number, SQLCHAR* state,
                        SQLINTEGER* native, SQLCHAR* out, SQLSMALLINT room, SQLSMALLINT* length) {
  if (number > 2 || states[number - 1] == NULL) return SQL_NO_DATA;
  strcpy((char*)state, states[number - 1]);
  return Answer(state[1] == '1' ? "a mere warning" : complaint, out, room, length);
}

SQLRETURN SQLGetDiagField(SQLSMALLINT kind, SQLHANDLE handle, SQLSMALLINT number, SQLSMALLINT which,
                          SQLPOINTER out, SQLSMALLINT room, SQLSMALLINT* length) {
  if (which != SQL_DIAG_NUMBER) return SQL_ERROR;
  *(SQLINTEGER*)out = (states[0] != NULL) + (states[1] != NULL);
  return SQL_SUCCESS;
}

SQLRETURN SQLSetStmtAttr(SQLHSTMT handle, SQLINTEGER which, SQLPOINTER value, SQLINTEGER length) {
  if (which == SQL_ATTR_ROW_STATUS_PTR) statuses = value;
  if (which == SQL_ATTR_ROWS_FETCHED_PTR) fetched = value;
  if (which != SQL_ATTR_ROW_ARRAY_SIZE) return SQL_SUCCESS;
  block_rows = (long)value < 100 ? (long)value : 100;
  return block_rows == (long)value ? SQL_SUCCESS : SQL_SUCCESS_WITH_INFO;
}

SQLRETURN SQLExecDirect(SQLHSTMT handle, SQLCHAR* statement, SQLINTEGER length) {
  static char statements[1 << 24], *end = statements;  // The values point into these.
  char* text = end;
  int used = 0;
  end = stpcpy(text, (char*)statement) + 1;
  in_transaction |= strcmp(text, "BEGIN") == 0;
  if (strncmp(text, "PRAGMA", 6) == 0) return has_column = 0, SQL_NO_DATA;
  has_column = sscanf(text, "%d %d %d %4095s %n", &type, &size, &scale, name, &used) == 4;
  for (char* value = strtok(text + used, ","); value != NULL; value = strtok(NULL, ","))
    values[rows++] = value;
  first_row = -1;
  return has_column ? SQL_SUCCESS : SQL_NO_DATA;
}

SQLRETURN SQLNumResultCols(SQLHSTMT handle, SQLSMALLINT* count) {
  *count = has_column;
  return SQL_SUCCESS;
}

SQLRETURN SQLDescribeCol(SQLHSTMT handle, SQLUSMALLINT number, SQLCHAR* out, SQLSMALLINT room,
                         SQLSMALLINT* length, SQLSMALLINT* its_type, SQLULEN* its_size,
                         SQLSMALLINT* its_scale, SQLSMALLINT* nullable) {
  *its_type = type;
  *its_size = size;
  *its_scale = scale;
  return Answer(name, out, room, length);
}

SQLRETURN SQLColAttribute(SQLHSTMT handle, SQLUSMALLINT number, SQLUSMALLINT which, SQLPOINTER out,
                          SQLSMALLINT room, SQLSMALLINT* length, SQLLEN* numeric) {
  if (which == SQL_DESC_TYPE_NAME) return Answer("", out, room, length);
  *numeric = SQL_TRUE;  // Unsigned.
  return SQL_SUCCESS;
}

SQLRETURN SQLBindCol(SQLHSTMT handle, SQLUSMALLINT number, SQLSMALLINT c_type, SQLPOINTER out,
                     SQLLEN room, SQLLEN* lengths) {
  bound_type = c_type;
  bound = out;
  bound_width = room;
  bound_lengths = lengths;
  return SQL_SUCCESS;
}

// By the table in the reference of SQLFetch, the cursor moves on by the size of the new block.
SQLRETURN SQLFetch(SQLHSTMT handle) {
  current_row = first_row = first_row < 0 ? 0 : first_row + block_rows;
  offset = 0;
  if (first_row >= rows) return SQL_NO_DATA;
  SQLRETURN outcome = SQL_SUCCESS;
  for (long i = 0; bound != NULL && i < block_rows && first_row + i < rows; ++i) {
    *fetched = i + 1;
    statuses[i] = SQL_ROW_SUCCESS;
    Put(values[first_row + i], bound_type, bound + i * bound_width, bound_width, &bound_lengths[i]);
    if (strcmp(values[first_row + i], "fail") != 0) continue;
    statuses[i] = SQL_ROW_ERROR;
    states[0] = "01004";
    states[1] = "22012";
    complaint = "division by zero";
    outcome = SQL_SUCCESS_WITH_INFO;
  }
  return outcome;
}

SQLRETURN SQLSetPos(SQLHSTMT handle, SQLSETPOSIROW row, SQLUSMALLINT what, SQLUSMALLINT lock) {
  current_row = first_row + row - 1;
  offset = 0;
  return SQL_SUCCESS;
}

SQLRETURN SQLGetData(SQLHSTMT handle, SQLUSMALLINT number, SQLSMALLINT c_type, SQLPOINTER out,
                     SQLLEN room, SQLLEN* length) {
  if (block_rows > 1) return Refuse("HY109", "the cursor is forward-only, and has a block");
  offset += Put(values[current_row] + offset, c_type, out, room, length);
  return *length == SQL_NO_TOTAL ? SQL_SUCCESS_WITH_INFO : SQL_SUCCESS;
}
