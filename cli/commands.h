#pragma once

#include "command.h"

namespace cowl::cli {

// Each is defined in the file of its name.
void AddWriteCommands(Commands& commands);
void AddIngestCommand(Commands& commands);
void AddReadCommands(Commands& commands);
void AddInspectCommands(Commands& commands);
void AddMaintainCommands(Commands& commands);
void AddConfigCommand(Commands& commands);
void AddHistoryCommands(Commands& commands);
void AddIndexCommand(Commands& commands);
void AddSqlCommand(Commands& commands);
void AddSyncCommand(Commands& commands);
void AddCompletionsCommand(Commands& commands);

}  // namespace cowl::cli
