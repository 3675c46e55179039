/* Chemfiles counts a partly occupied site of a CIF or mmCIF as a whole atom, and crashes on a short row of an mmCIF. */
#ifndef CLI_TRAJECTORY_CIF_SITES_H
#define CLI_TRAJECTORY_CIF_SITES_H

#include "formats/trajectory/trajectory.h"

/* Fails if the file has either. Other formats pass. */
bool check_cif_sites(const trajectory_file *trajectory);

#endif
